# alpha is the Dirichlet parameter of each weight.
kind: MixtureOfFiniteMixtures
components: { kind: scipy, name: geom, args: [0.1] }
