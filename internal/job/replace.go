package job

// ReplaceFlags say what becomes of the data that a load replaces.
type ReplaceFlags struct {
	Prune          bool     `help:"The input is all that belongs under --prefix: \"loader load\" removes other keys there, and verify reports them."`
	AllowShrink    bool     `help:"Publish or prune although the data is under half the size of what it replaces."`
	Keep           uint16   `default:"1" placeholder:"N" help:"How many earlier versions stay for rollback (1)."`
	Grace          Duration `default:"10s" placeholder:"TIME" help:"How long readers may go on using a version after a switch, before it can be retired (10s)."`
	RetirePrevious bool     `help:"Retire the versions kept for rollback before beginning one, so that the servers hold two copies at most, not three."`
}
