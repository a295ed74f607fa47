name: penguins
