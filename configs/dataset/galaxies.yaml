name: galaxies
