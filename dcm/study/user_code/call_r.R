# call_r.py runs this file as `Rscript call_r.R FOLDER`. It makes the call that FOLDER/call.R describes, and writes the
# result to FOLDER/result.json. It needs no package, and its names are local so that they hide none of the user's.
local({
  folder <- commandArgs(trailingOnly = TRUE)[1]

  numbers <- function(file, count, shape) {
    values <- readBin(file.path(folder, file), "double", count, endian = "little")
    values[is.nan(values)] <- NA
    if (length(shape) > 1) array(values, shape) else values
  }

  quoted <- function(text) {
    escape <- function(one) {
      codes <- utf8ToInt(enc2utf8(one))
      characters <- ifelse(codes < 32 | codes %in% c(34, 92), sprintf("\\u%04x", codes), intToUtf8(codes, multiple = TRUE))
      paste0("\"", paste(characters, collapse = ""), "\"")
    }
    vapply(text, function(one) if (is.na(one)) "null" else escape(one), "", USE.NAMES = FALSE)
  }

  listed <- function(parts) paste0("[", paste(parts, collapse = ","), "]")

  as_json <- function(x) {
    if (is.null(x)) {
      return("null")
    }
    if (is.factor(x)) x <- as.character(x)
    if (is.list(x)) {
      kind <- if (is.data.frame(x)) "table" else "list"
      values <- vapply(x, as_json, "")
    } else if (is.character(x)) {
      kind <- "text"
      values <- quoted(x)
    } else if (is.numeric(x) || is.logical(x)) {
      kind <- typeof(x)
      values <- sub("Inf", "Infinity", ifelse(is.na(x), "NaN", sprintf("%.17g", as.double(x))))
    } else {
      stop("Return numbers, text, data frames and lists of these, but no ", class(x)[1], ".", call. = FALSE)
    }
    is_matrix <- length(dim(x)) == 2 && !is.list(x)
    sprintf(
      "{\"kind\":\"%s\",\"values\":%s,\"shape\":%s,\"names\":%s,\"rows\":%s}",
      kind, listed(values), listed(dim(x)),
      listed(quoted(if (is_matrix) colnames(x) else names(x))), listed(quoted(if (is_matrix) rownames(x)))
    )
  }

  call <- source(file.path(folder, "call.R"), local = TRUE)$value
  set.seed(call$seed)
  source(call$script, encoding = "UTF-8")
  # The arguments go by name, since R would print their whole values in any message.
  given <- list2env(call$arguments, parent = globalenv())
  result <- do.call(call$name, sapply(names(call$arguments), as.name, simplify = FALSE), envir = given)

  packages <- setdiff(loadedNamespaces(), c("base", "compiler", "datasets", "graphics", "grDevices", "methods", "stats", "tools", "utils"))
  versions <- lapply(packages, function(name) as.character(utils::packageVersion(name)))
  versions <- c(list(R = as.character(getRversion())), stats::setNames(versions, sprintf("R:%s", packages)))
  writeLines(as_json(list(result = result, versions = versions)), file.path(folder, "result.json"), useBytes = TRUE)
})
