# rflexscan on the map in a directory.
source(file.path(dirname(sub("--file=", "", grep("--file=", commandArgs(), value = TRUE))), "timing.R"))
d <- read.csv(file.path(directory, "areas.csv"))
links <- read.csv(file.path(directory, "links.csv"))
nb <- unname(split(links$second, factor(links$first, seq_len(nrow(d)))))

for (kind in c("ORIGINAL", "RESTRICTED")) {
  print_time(tolower(kind), "rflexscan", function() {
    rflexscan(x = d$x, y = d$y, observed = d$O, expected = d$E, name = seq_len(nrow(d)), nb = nb, clustersize = 15,
              simcount = 999, stattype = kind)
  })
}
