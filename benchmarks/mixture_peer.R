# mclust's mixtures: `Rscript mixture_peer.R COMPONENTS MODELS FILE...`.
# COMPONENTS is a number, fitted with full covariances, or `bic` for 1 to 9. MODELS is `all` for its
# default fourteen covariances, or `four` for those of mlecli. Prints what mixture_peer.py does.

suppressMessages(library(mclust))
arguments <- commandArgs(trailingOnly = TRUE)

for (path in arguments[-(1:2)]) {
  set.seed(0)
  x <- scale(data.table::fread(path, data.table = FALSE, showProgress = FALSE))
  models <- if (arguments[2] == "four" && ncol(x) > 1) c("VVV", "EEE", "VVI", "VII")
  fit <- if (arguments[1] == "bic") {
    Mclust(x, modelNames = models, verbose = FALSE)
  } else {
    Mclust(x, G = as.integer(arguments[1]), modelNames = "VVV", verbose = FALSE)
  }
  cat(sprintf("%d,%.17g\n", fit$G, fit$loglik - nrow(x) * sum(log(attr(x, "scaled:scale")))))
}
