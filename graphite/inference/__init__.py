"""What any estimator of effects needs: checks of a study's design, averages and their errors."""
