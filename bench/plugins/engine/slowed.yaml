target: slowed:SlowedEngine
