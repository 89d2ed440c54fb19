"""Z-Hunt (Ho et al. 1986): the supercoiling that it takes to flip a short subsequence to Z-DNA."""
