"""Seeded sequences that are rich in every structure."""

from random import Random

from tests.helpers import reverse_complement

UNITS = ["A", "G", "C", "CA", "TG", "CG", "GA", "CT", "TA", "GAA", "TTC", "CGG", "GGGA", "CCCTAA", "CGCA", "GGGTTA"]


def _draw_letters(random, alphabet, min_length, max_length):
    return "".join(random.choices(alphabet, k=random.randint(min_length, max_length)))


def _generate_biased_bases(random):
    return _draw_letters(random, random.choice(["ACGT", "CG", "GGGA", "CCCT", "AAAG"]), 1, 40)


def _generate_microsatellite(random):
    return (random.choice(UNITS) * 60)[: random.randint(5, 60)]


def _generate_tandem_repeat(random):
    return (_draw_letters(random, "ACGT", 1, 10) * 60)[: random.randint(5, 60)]


def _generate_triplex(random):
    arm = _draw_letters(random, random.choice(["AG", "CT", "AGAGAGAGC", "CTCTCTCTA"]), 3, 25)
    return arm + _draw_letters(random, "ACGT", 0, 11) + arm[::-1]


def _generate_quadruplex(random):
    base, run_count = random.choice("GC"), random.randint(2, 7)
    return "".join(base * random.randint(2, 8) + _draw_letters(random, "ACGT", 1, 9) for _ in range(run_count))


def _generate_z_dna(random):
    return "".join(random.choices(["CG", "CA", "TG", "TA", "G"], [6, 4, 4, 1, 1], k=random.randint(3, 20)))


def _generate_arm_repeat(random):
    arm = _draw_letters(random, "ACGT", 5, random.choice([12, 12, 80]))
    spacer = _draw_letters(random, "ACGT", 0, random.choice([6, 12, 105]))
    return arm + spacer + random.choice([arm, arm[::-1], reverse_complement(arm)])


def _generate_phased_tracts(random):
    tracts = [_draw_letters(random, random.choice(["A", "T", "AAAT"]), 3, 6) for _ in range(random.randint(2, 7))]
    return "".join(tract.center(random.randint(10, 11), random.choice("CG")) for tract in tracts)


def _generate_gap(random):
    return random.choice("NNR") * random.choice([1, 1, 2, 30])


GENERATORS = [
    _generate_biased_bases,
    _generate_microsatellite,
    _generate_tandem_repeat,
    _generate_triplex,
    _generate_quadruplex,
    _generate_z_dna,
    _generate_arm_repeat,
    _generate_phased_tracts,
]


def generate_repeat_rich_dna(length, seed=0, has_gaps=True):
    random, sequence = Random(seed), ""
    while len(sequence) < length:
        element = random.choice([*GENERATORS, _generate_gap] if has_gaps else GENERATORS)(random)
        if random.random() < 0.3:
            position = random.randrange(len(element))
            element = element[:position] + random.choice("ACGTN" if has_gaps else "ACGT") + element[position + 1 :]
        sequence += element
    return sequence[:length]
