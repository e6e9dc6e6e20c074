data included /9/
