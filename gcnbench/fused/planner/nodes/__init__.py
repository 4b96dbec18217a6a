"""What the scheduler works on. Each node adds the steps that make its tile."""
