package job

// TaskFlags say how a job is divided among tasks.
type TaskFlags struct{}
