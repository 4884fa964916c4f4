# spatialreg's sparse lag model on the map in a directory.
source(file.path(dirname(sub("--file=", "", grep("--file=", commandArgs(), value = TRUE))), "timing.R"))
d <- read.csv(file.path(directory, "areas.csv"))
if (requireNamespace("spdep", quietly = TRUE)) lw <- spdep::nb2listw(read_neighbours())

print_time("lag", "spatialreg", function() lagsarlm(y ~ a + b, d, lw, method = "Matrix"))
