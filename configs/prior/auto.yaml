# Each column's type selects its family, and pilot chains select the covariance structure that predicts the data best.
kind: null
