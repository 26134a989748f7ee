package job

import (
	"context"
	"encoding/json"
	"fmt"

	"shardload/internal/report"
)

// announce publishes the receipt of a complete load, if --notify asks for that.
func (l *Load) announce(ctx context.Context, receipt report.Receipt) error {
	channel := l.flags.Writes.Notify
	if channel == "" || l.Fleet == nil || !receipt.Complete {
		return nil
	}
	message, err := json.Marshal(receipt)
	if err == nil {
		err = l.Fleet.Home().Publish(ctx, channel, message).Err()
	}
	if err != nil {
		return fmt.Errorf("the load is complete, but --notify failed: %w", err)
	}
	return nil
}
