# Rscript peers.R PEER ROWS COLUMNS SWEEPS SEED DIRECTORY
# Reads DIRECTORY/data, and writes the CPU seconds and then each sweep's labels to DIRECTORY/draws.
arguments <- commandArgs(trailingOnly = TRUE)
peer <- arguments[1]
n <- as.integer(arguments[2])
d <- as.integer(arguments[3])
sweeps <- as.integer(arguments[4])
set.seed(as.integer(arguments[5]))
X <- matrix(readBin(file.path(arguments[6], "data"), "double", n * d), n, d, byrow = TRUE)

run_bnpmix <- function() {
  base <- if (d == 1) list(a0 = 1.5, b0 = 0.5) else list(n0 = d + 2, Sigma0 = diag(d))
  BNPmix::PYdensity(
    drop(X),
    mcmc = list(niter = sweeps, nburn = 0, method = peer, model = "LS", hyper = FALSE, print_message = FALSE),
    prior = c(list(strength = 1, discount = 0, m0 = colMeans(X), k0 = 0.01), base),
    output = list(out_type = "CLUST")
  )$clust
}
# bayesm cannot fix its hyperparameters, so it runs under its own default prior.
run_bayesm <- function() bayesm::rDPGibbs(list(), list(y = X), list(R = sweeps, nprint = 0))$nmix$zdraw

invisible(loadNamespace(if (peer == "bayesm") "bayesm" else "BNPmix"))
timing <- system.time(labels <- if (peer == "bayesm") run_bayesm() else run_bnpmix())
output <- file(file.path(arguments[6], "draws"), "wb")
writeBin(timing[["user.self"]] + timing[["sys.self"]], output)
writeBin(as.integer(t(labels)), output)
close(output)
