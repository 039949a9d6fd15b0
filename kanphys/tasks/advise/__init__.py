"""Which kind of model suits a job."""
