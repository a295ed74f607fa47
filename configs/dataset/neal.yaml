name: neal
