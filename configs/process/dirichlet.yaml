kind: DirichletProcess
