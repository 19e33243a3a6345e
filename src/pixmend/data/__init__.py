"""What data sets share: the decoded cache, checks, held-out shares and the user's own data sets."""
