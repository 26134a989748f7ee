//go:build !linux

package job

func scheduleAsBatch() {}
