"""What users declare besides the family: hyperpriors, partition priors and samplers."""
