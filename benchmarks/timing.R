# Prints the CPU seconds that an R package takes for one benchmark. A missing package is skipped.
directory <- commandArgs(TRUE)[1]

print_time <- function(name, package, run) {
  if (!suppressMessages(requireNamespace(package, quietly = TRUE))) return(invisible())
  suppressMessages(library(package, character.only = TRUE))
  get_cpu_seconds <- function() sum(proc.time()[1:2])
  min_seconds <- Inf
  for (repeat_index in 1:3) {
    start <- get_cpu_seconds()
    call_count <- 0
    while (call_count == 0 || get_cpu_seconds() - start < 0.1) {
      run()
      call_count <- call_count + 1
    }
    min_seconds <- min(min_seconds, (get_cpu_seconds() - start) / call_count)
    if (min_seconds > 3) break
  }
  cat("time", name, min_seconds, "\n")
}

# spdep's own reader takes minutes on a large map.
read_neighbours <- function() {
  lines <- readLines(file.path(directory, "areas.gal"))
  nb <- lapply(strsplit(lines[seq(3, length(lines), 2)], " "), function(ids) sort(as.integer(ids)))
  structure(nb, class = "nb", region.id = as.character(seq_along(nb)))
}
