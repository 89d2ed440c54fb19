"""The bigWig format (Kent et al. 2010), laid out so that tasks can compress it in parallel."""
