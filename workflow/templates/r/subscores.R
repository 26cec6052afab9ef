# Calls an attribute mastered where a person solved enough of the items that require it. Put your own method here.
set.seed(as.integer(commandArgs(trailingOnly = TRUE)[1]))
answers <- as.matrix(read.csv("responses.csv", header = FALSE, na.strings = "2"))
q <- as.matrix(read.csv("q.csv", header = FALSE))

solved <- replace(answers, is.na(answers), 0) %*% q / pmax((!is.na(answers)) %*% q, 1)
mastery <- 1 * sweep(solved, 2, colMeans(solved), ">")

write.table(mastery, "mastery.txt", row.names = FALSE, col.names = FALSE)
