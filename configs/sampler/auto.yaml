# Selected according to the prior.
kind: null
