// Package fault sorts errors by whose move it is, which decides the exit status.
package fault

import (
	"errors"
	"fmt"
	"strconv"
)

// The exit statuses of every binary.
const (
	StatusOK     = 0
	StatusFailed = 1
	StatusUsage  = 2
	StatusInput  = 3
)

type statusError struct {
	error
	status int
}

func (e statusError) Unwrap() error { return e.error }

// Usagef formats an error that the user mends by changing the command.
func Usagef(format string, args ...any) error {
	return statusError{fmt.Errorf(format, args...), StatusUsage}
}

// Inputf formats an error that the user mends by changing the data.
func Inputf(format string, args ...any) error {
	return statusError{fmt.Errorf(format, args...), StatusInput}
}

// Status is the exit status that err calls for.
func Status(err error) int {
	if err == nil {
		return StatusOK
	}
	if known, ok := errors.AsType[statusError](err); ok {
		return known.status
	}
	return StatusFailed
}

// Quote shortens users' bytes and escapes them to one line of ASCII. Spark fails a task whose
// stderr its charset cannot decode, and Hadoop obeys a line that starts with "reporter:".
func Quote[T string | []byte](text T) string {
	const most = 80
	if len(text) > most {
		return strconv.QuoteToASCII(string(text[:most])) + "..."
	}
	return strconv.QuoteToASCII(string(text))
}
