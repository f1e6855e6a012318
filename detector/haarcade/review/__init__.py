"""One page in the browser, to correct what `annotate` wrote and to label new pictures."""
