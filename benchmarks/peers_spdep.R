# spdep on the map in a directory.
source(file.path(dirname(sub("--file=", "", grep("--file=", commandArgs(), value = TRUE))), "timing.R"))
d <- read.csv(file.path(directory, "areas.csv"))
nb <- read_neighbours()

print_time("localeb", "spdep", function() EBlocal(d$O, d$E, nb, geoda = TRUE))
