"""An analyst's own screen or trial, from table to report, and the page that the two share."""
