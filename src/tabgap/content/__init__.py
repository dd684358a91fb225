"""What decides whether a result is current: the content of files and code, never their times."""
