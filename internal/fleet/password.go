package fleet

import (
	"strings"

	"shardload/internal/fault"
)

// ReadPassword reads a file as --password-file is read, for another flag. No path gives no password.
func ReadPassword(flag, path string) (string, error) {
	password, err := readPassword(path)
	if err != nil {
		return "", fault.Usagef("%s%s", flag, strings.TrimPrefix(err.Error(), "--password-file"))
	}
	return password, nil
}
