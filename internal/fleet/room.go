package fleet

// Capacity is how much memory a load may bring the server to: maxmemory less a small reserve for
// its clients, or where none is set, most of its machine. It is 0 if the server tells neither.
func (i Info) Capacity() int64 {
	if i.MaxMemory > 0 {
		return i.MaxMemory - i.MaxMemory/100
	}
	return i.SystemMemory / 10 * 9
}

// Room is the part of Capacity that is free, and may be negative. It is not known without Capacity.
func (i Info) Room() (bytes int64, known bool) {
	used := i.UsedMemory
	if i.MaxMemory > 0 {
		used -= i.NotCountedForEvict
	}
	return i.Capacity() - used, i.Capacity() > 0
}

// Evicts reports whether the server drops keys when it is full.
func (i Info) Evicts() bool { return i.MaxMemory > 0 && i.Policy != "noeviction" }
