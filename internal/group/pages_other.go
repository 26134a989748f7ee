//go:build !linux

package group

func preferHugePages([]byte) {}
