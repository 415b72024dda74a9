# The R peers of shapes_jobs.py: `Rscript shapes_peer.R NAME FILE`.

arguments <- commandArgs(trailingOnly = TRUE)
d <- data.table::fread(arguments[2], data.table = FALSE, showProgress = FALSE,
                       nThread = parallel::detectCores())
features <- setdiff(names(d), "y")
model <- reformulate(features, "y")
report <- function(key, value, ...) cat(key, sprintf("%.17g", value), ...)

peers <- list(
  fixest = function() {
    fit <- fixest::fenegbin(model, d, nthreads = parallel::detectCores())
    report("log_likelihood", fit$loglik)
  },

  clm = function() {
    d$y <- ordered(d$y)
    report("log_likelihood", ordinal::clm(model, data = d)$logLik)
  },

  quantreg = function() {
    x <- cbind(1, as.matrix(d[features]))
    r <- d$y - x %*% quantreg::rq.fit(x, d$y, tau = 0.9, method = "pfn")$coefficients
    report("objective", 2 * sum(r * (0.9 - (r < 0))))
  },

  # With alpha 1/3, glmnet's penalty is 2/3 of (sum |w| + sum w^2) / 2.
  glmnet = function() {
    x <- as.matrix(d[features])
    fit <- glmnet::cv.glmnet(x, d$y, family = "binomial", alpha = 1 / 3)
    eta <- predict(fit, x, s = "lambda.min")
    w <- coef(fit, s = "lambda.min")[-1] * sqrt(colMeans(x^2) - colMeans(x)^2)
    strength <- fit$lambda.min * nrow(x) * 2 / 3
    objective <- sum(log1p(exp(eta)) - d$y * eta) + strength * sum(abs(w) + w^2) / 2
    report("objective", objective, "--lambda", sprintf("%.17g", strength))
  }
)

set.seed(1)
peers[[arguments[1]]]()
