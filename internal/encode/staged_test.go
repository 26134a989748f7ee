package encode

import (
	"bytes"
	"fmt"
	"net"
	"testing"

	"shardload/internal/redistest"
	"shardload/internal/resp"
	"shardload/internal/value"
)

// recording keeps all requests as one.
type recording struct {
	wire    []byte
	replies int
}

func (r *recording) Send(request *Request) error {
	r.wire = append(r.wire, request.wire...)
	for _, step := range request.Steps {
		r.replies += step.Replies
	}
	return nil
}

func (*recording) StagingKey([]byte) []byte { return []byte("{m}:staging") }

func TestCompatCommitInAMovingSlotKeepsTheOldValue(t *testing.T) {
	t.Parallel()
	c := redistest.StartCluster(t, 2, 0)
	from, to := c.Masters[0], c.Masters[1]
	if c.Owner(c.Slot("m")) != from {
		from, to = to, from
	}
	from.Do("SADD", "m", "old")
	var batch value.Batch
	for i := range pieceEntries + 1 {
		batch.Start([]byte("m"), 0, 1)
		batch.Add(fmt.Append(nil, "member", i))
	}
	var sent recording
	encoder := Encoder{Type: value.Set, Output: &sent,
		Server: Server{Cluster: true, Multi: true, Script: true, Unlink: true, Staging: true}}
	if err := encoder.Encode(&batch, Care{}); err != nil {
		t.Fatal(err)
	}
	conn, err := net.Dial("tcp", from.Addr)
	if err != nil {
		t.Fatal(err)
	}
	defer conn.Close()
	replies := resp.NewReader(conn)
	send := func(wire []byte, count int) (last resp.Reply) {
		_, err := conn.Write(wire)
		for ; count > 0 && err == nil; count-- {
			last, err = replies.Read()
		}
		if err != nil {
			t.Fatal(err)
		}
		return last
	}
	commit := bytes.LastIndexByte(sent.wire[:bytes.Index(sent.wire, []byte("EVAL"))], '*')
	if reply := send(sent.wire[:commit], sent.replies-1); reply.Err != "" {
		t.Fatal(reply.Err)
	}
	c.BeginMove(c.Slot("m"), to)
	if code := send(sent.wire[commit:], 1).Err.Code(); code != "TRYAGAIN" && code != "ASK" {
		t.Errorf("the commit got %q, want TRYAGAIN or ASK", code)
	}
	if members := fmt.Sprint(from.Do("SMEMBERS", "m")); members != "[old]" {
		t.Errorf("the key holds %.80s", members)
	}
}
