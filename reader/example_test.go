package reader_test

import (
	"context"
	"errors"
	"fmt"
	"log"

	"shardload/reader"
)

func Example() {
	ctx := context.Background()
	ctr, err := reader.Open(ctx, reader.Options{Dataset: "ctr", Redis: "127.0.0.1:7000"})
	if err != nil {
		log.Fatal(err)
	}
	defer ctr.Close()

	switch value, err := ctr.Get(ctx, "user:42"); {
	case errors.Is(err, reader.ErrMissing):
		fmt.Println("a new user")
	case err != nil:
		log.Print(err)
	default:
		fmt.Printf("%s, as of version %s\n", value, ctr.Version())
	}
}

func ExampleReader_MGet() {
	ctx := context.Background()
	items, err := reader.Open(ctx, reader.Options{Dataset: "items", ShardsFile: "shards.toml", Logf: log.Printf})
	if err != nil {
		log.Fatal(err)
	}
	defer items.Close()

	keys := []string{"item:1", "item:2", "item:3"}
	values, err := items.MGet(ctx, keys...)
	if err != nil {
		log.Print(err)
	}
	for i, value := range values {
		if value != nil {
			fmt.Printf("%s has %d bytes\n", keys[i], len(value))
		}
	}
}

func ExampleReader_ZRevRange() {
	ctx := context.Background()
	similar, err := reader.Open(ctx, reader.Options{Dataset: "similar", Redis: "127.0.0.1:26379", Sentinel: "main"})
	if err != nil {
		log.Fatal(err)
	}
	defer similar.Close()

	best, err := similar.ZRevRange(ctx, "item:7", 0, 9)
	if err != nil {
		log.Print(err)
	}
	for _, item := range best {
		fmt.Println(item.Member, item.Score)
	}
}
