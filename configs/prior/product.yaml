# Pairs of columns and a family: [[[height, weight], {kind: StudentT}], [[sex], {kind: DirichletCategorical}]].
kind: Product
blocks: ???
