"""What is made of the stored results: statistics, reports and MLflow runs."""
