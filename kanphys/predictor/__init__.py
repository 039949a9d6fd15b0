"""A KAN with product nodes as a plain predictor: trained by Bayesian backfitting, and taught new rows later."""
