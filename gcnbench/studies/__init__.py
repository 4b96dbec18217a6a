"""The experiments of the papers, one to a file. All of a study runs in one child process."""
