# The R peers: `Rscript peer.R NAME FILE NOISE PRIOR LAMBDA [FORMULA]`, LAMBDA a number or `cv`.
# Each loads only what it needs, and prints what peer.py does.

arguments <- commandArgs(trailingOnly = TRUE)
path <- arguments[2]
noise <- arguments[3]
prior <- arguments[4]
strength <- if (arguments[5] == "cv") NULL else as.numeric(arguments[5])

read <- function(...) {
  data.table::fread(path, stringsAsFactors = TRUE, data.table = FALSE, showProgress = FALSE,
                    nThread = parallel::detectCores(), ...)
}
numbers <- function(d) as.matrix(d[startsWith(names(d), "x")])
spread <- function(x, w) {
  apply(x, 2, function(v) sqrt(weighted.mean((v - weighted.mean(v, w))^2, w)))
}

# Sparse indicators of the text columns, or NULL. With no prior the first level has none.
indicators <- function(d) {
  do.call(cbind, lapply(names(d)[startsWith(names(d), "g")], function(name) {
    g <- d[[name]]
    block <- Matrix::sparseMatrix(seq_along(g), as.integer(g), x = 1,
                                  dimnames = list(NULL, sprintf("%s[%s]", name, levels(g))))
    if (prior == "none") block[, -1] else block
  }))
}

# The first weight is the intercept.
report <- function(w, terms = names(w)[-1], class = "", lambda = strength) {
  cat(sprintf("(lambda),,%.17g\n", lambda),
      sprintf("%s,%s,%.17g\n", c("(intercept)", terms), class, w), sep = "")
}

peers <- list(
  base = function() report(coef(lm(y ~ ., read.csv(path)))),

  lm = function() {
    d <- read()
    x <- numbers(d)
    report(.lm.fit(cbind(1, x), d$y)$coefficients, colnames(x))
  },

  formula = function() {
    model <- as.formula(arguments[6])
    print(coef(summary(lm(model, read(select = all.vars(model))))))
  },

  sandwich = function() {
    d <- read()
    fit <- lm(y ~ ., d[names(d) != "g1"])
    message(toString(sqrt(diag(sandwich::vcovCL(fit, cluster = d$g1, type = "HC1")))))
    report(coef(fit))
  },

  quantreg = function() {
    d <- read()
    x <- numbers(d)
    text <- indicators(d)
    design <- cbind(1, x, if (!is.null(text)) as.matrix(text))
    y <- d$y
    if (prior == "laplace") { # Each weight's penalty is the absolute error of one more row.
      units <- c(spread(x, rep(1, nrow(x))), rep(1, ncol(design) - ncol(x) - 1))
      design <- rbind(design, cbind(0, diag(strength * units)))
      y <- c(y, numeric(length(units)))
    }
    # pfn screens rows from a random sample, which can miss a level or a penalty row.
    method <- if (is.null(text) && prior == "none") "pfn" else "fn"
    report(quantreg::rq.fit(design, y, method = method)$coefficients, colnames(design)[-1])
  },

  glmnet = function() {
    d <- read()
    x <- numbers(d)
    trials <- if (noise == "binomial") d$trials else rep(1, nrow(d))
    y <- if (noise == "binomial") cbind(trials - d$y, d$y) else d$y
    text <- indicators(d)
    units <- 1
    if (!is.null(text)) { # Indicators stay 0/1, so the numbers are standardised here.
      sd <- spread(x, trials)
      x <- cbind(Matrix::Matrix(sweep(x, 2, sd, "/"), sparse = TRUE), text)
      units <- c(1, sd, rep(1, ncol(text)))
    }
    lasso <- prior == "laplace"
    # glmnet's lambda for each unit of mlecli's.
    rate <- (if (noise != "gaussian") 2 - lasso else if (lasso) 0.5 else
      sqrt(mean((y - mean(y))^2))) / sum(trials)
    family <- switch(noise, bernoulli = "binomial", categorical = "multinomial", noise)
    run <- function(f, ...) {
      f(x, y, family = family, alpha = as.numeric(lasso), standardize = is.null(text), ...)
    }
    if (is.null(strength)) {
      fit <- run(glmnet::cv.glmnet)
      strength <- fit$lambda.min / rate
      w <- coef(fit, s = "lambda.min")
    } else {
      w <- coef(run(glmnet::glmnet, lambda = strength * rate))
    }
    if (!is.list(w)) w <- setNames(list(w), "")
    for (k in seq_along(w)) report(w[[k]][, 1] / units, colnames(x), names(w)[k], strength)
  }
)

set.seed(1)
peers[[arguments[1]]]()
