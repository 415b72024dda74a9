# Rscript groups_peer.R PEER FILE FORMULA [CLUSTER]: fit, and print what a user would look at.
arguments <- commandArgs(TRUE)
rows <- data.table::fread(arguments[2])
formula <- as.formula(arguments[3])
cluster <- if (length(arguments) > 3) as.formula(paste("~", arguments[4]))
fit <- switch(arguments[1],
  lmer = lme4::lmer(formula, rows),
  glmmTMB = glmmTMB::glmmTMB(formula, rows, family = binomial),
  feols = fixest::feols(formula, rows, cluster = cluster, nthreads = 0),
  fepois = fixest::fepois(formula, rows, cluster = cluster, nthreads = 0)
)
table <- if (inherits(fit, "fixest")) fixest::coeftable(fit) else coef(summary(fit))
if (inherits(fit, "glmmTMB")) table <- table$cond
numbers <- function(values) paste(format(values, digits = 15), collapse = ", ")
cat(sprintf(
  '{"log_likelihood": %s, "estimate": [%s], "std_error": [%s]}\n',
  numbers(as.numeric(logLik(fit))), numbers(table[, 1]), numbers(table[, 2])
))
