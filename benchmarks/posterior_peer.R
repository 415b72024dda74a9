# rstanarm on a job of posterior_jobs.py: Rscript posterior_peer.R JOB FILE
suppressPackageStartupMessages(library(rstanarm))
arguments <- commandArgs(trailingOnly = TRUE)
job <- arguments[1]
table <- data.table::fread(arguments[2], data.table = FALSE)
columns <- grep("^x", names(table), value = TRUE)
spread <- sapply(table[columns], sd)
table[columns] <- scale(table[columns])

settings <- list(
  formula = reformulate(c(columns, if (job == "groups") "(1 | g)"), "y"), data = table,
  family = if (job == "lasso") gaussian() else binomial(),
  prior = if (job == "lasso") lasso(autoscale = TRUE), prior_intercept = NULL,
  chains = 2, cores = 2, warmup = 500, iter = 1500, refresh = 0, seed = 1
)
fit <- do.call(if (job == "groups") stan_glmer else stan_glm, settings)
figures <- summary(fit)
reported <- !grepl("^b\\[|mean_PPD|log-posterior", rownames(figures))
cat(min(figures[reported, "n_eff"]), figures[columns, "mean"] / spread, sep = ",")
