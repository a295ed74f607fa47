kind: FiniteDirichlet
components: 20
