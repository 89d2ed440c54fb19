"""One small module per command. They import only click, so that --help is quick."""
