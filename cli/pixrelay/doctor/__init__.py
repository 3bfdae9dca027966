"""The checks of `pixrelay doctor`. They append no event and submit nothing."""
