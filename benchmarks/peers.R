# R's packages on the counts in a directory.
source(file.path(dirname(sub("--file=", "", grep("--file=", commandArgs(), value = TRUE))), "timing.R"))
d <- read.csv(file.path(directory, "areas.csv"))
strata <- read.csv(file.path(directory, "strata.csv"))

print_time("expected", "SpatialEpi", function() expected(strata$population, strata$cases, 36))
print_time("tails", "spdep", function() for (side in c("less", "greater")) probmap(d$O, d$E, alternative = side))
print_time("ebayes", "SpatialEpi", function() fit <<- eBayes(d$O, d$E))
print_time("exceedance", "SpatialEpi", function() EBpostthresh(d$O, d$E, fit$alpha, fit$beta, rrthresh = 1))
for (model in c("poisson", "negbin")) {
  print_time(model, "DCluster", function() achisq.test(O ~ offset(log(E)), d, model, 999))
}
