# The Dirichlet process, with Görür and Rasmussen's prior on α in place of alpha_prior.
kind: DirichletProcess
alpha_prior: { kind: InverseGamma, shape: 0.5, scale: 0.5 }
