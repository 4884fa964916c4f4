# sparr on the points in a directory.
source(file.path(dirname(sub("--file=", "", grep("--file=", commandArgs(), value = TRUE))), "timing.R"))
d <- read.csv(file.path(directory, "points.csv"))
if (suppressMessages(requireNamespace("sparr", quietly = TRUE))) {
  build_pattern <- function(rows) spatstat.geom::ppp(d$x[rows], d$y[rows], c(0, 51200), c(0, 51200), check = FALSE)
  cases <- build_pattern(d$cases == 1)
  controls <- build_pattern(d$cases == 0)
}
estimate_surface <- function(...) risk(cases, controls, h0 = 2500, resolution = 512, verbose = FALSE, ...)

print_time("fixed", "sparr", function() estimate_surface())
print_time("contours", "sparr", function() estimate_surface(tolerate = TRUE))
# Its adaptive estimate is omitted: it takes minutes at this resolution.
