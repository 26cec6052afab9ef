# Times the R packages. Reads one JSON request a line, and answers each on a line that starts with "@".
installed <- Filter(function(name) nzchar(system.file(package = name)), c("GDINA", "edina", "cdmTools", "CDM", "ROI", "HighDimenCDM", "variationalDCM", "SimDesign", "mirt"))
answer <- function(value) {
  cat("\n@", jsonlite::toJSON(value, auto_unbox = TRUE, digits = NA), "\n", sep = "")
  flush(stdout())
}
answer(c(list(R = as.character(getRversion())), sapply(installed, function(name) format(packageVersion(name)), simplify = FALSE)))

# Evaluates the request's `setup`, then times its `call`, then evaluates its `outcome` with the result as `fit`.
run <- function(request) {
  scope <- new.env()
  for (name in names(request$tables)) {
    scope[[name]] <- as.matrix(read.csv(request$tables[[name]]))
  }
  eval(str2expression(request$setup), scope)
  call <- str2lang(request$call)
  seconds <- c()
  while (length(seconds) < request$repeats && sum(seconds) < 0.5) {
    gc()
    setTimeLimit(cpu = request$limit, transient = TRUE)
    seconds <- c(seconds, sum(system.time(scope$fit <- eval(call, scope), gcFirst = FALSE)[1:2]))
    setTimeLimit()
    request$limit <- Inf
  }
  if (min(seconds) < 0.02) { # R's clock counts milliseconds
    seconds <- sum(system.time(for (i in 1:20) eval(call, scope))[1:2]) / 20
  }
  c(list(seconds = min(seconds)), eval(str2lang(request$outcome), scope))
}

input <- file("stdin", "r")
while (length(line <- readLines(input, n = 1))) {
  request <- jsonlite::fromJSON(line)
  request$limit <- as.numeric(request$limit)
  result <- tryCatch(
    suppressMessages(suppressWarnings(run(request))),
    error = function(error) list(error = conditionMessage(error))
  )
  setTimeLimit()
  answer(result)
}
