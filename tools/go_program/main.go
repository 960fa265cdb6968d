// A small program for the tests of -race and -cover. It runs beside a driver, and takes each file that comes and goes
// in a folder for a claim that is prepared and unprepared.
package main

import (
	"context"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"strings"
	"sync"
	"syscall"
	"time"

	"dra-conformance.test/companion/ledger"
)

var (
	folder    = flag.String("folder", "/var/run/cdi", "the folder to watch")
	unguarded = flag.Bool("unguarded", false, "read the ledger without its lock")
)

type plugin struct {
	ledger *ledger.Ledger
	store  ledger.Store
}

func (p *plugin) PrepareResourceClaims(name string) {
	var done sync.WaitGroup
	done.Add(1)
	go func() {
		defer done.Done()
		p.ledger.Book()
		if name == "through-closure" {
			rollBack(name)
		}
	}()
	// Long enough for the other goroutine to go first, and no synchronization.
	time.Sleep(10 * time.Millisecond)
	booked := p.ledger.Booked(*unguarded)
	done.Wait()
	switch name {
	case "through-interface":
		p.store.Repair(name)
	case "through-value":
		fmt.Println(strings.Map(masked, name))
	case "inlined":
		booked = ledger.Twice(booked)
	case "panic":
		giveUp()
	}
	fmt.Println("prepared", name, booked)
}

func (p *plugin) UnprepareResourceClaims(name string) {
	p.store.Forget(name)
	fmt.Println("unprepared", name)
}

//go:noinline
func rollBack(name string) { fmt.Println("rolled back", name) }

//go:noinline
func giveUp() { panic("gave up") }

func masked(rune) rune { return '*' }

//go:noinline
func sayGoodbye() { fmt.Println("goodbye") }

func main() {
	flag.Parse()
	ending, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM)
	defer stop()
	p, known := &plugin{&ledger.Ledger{}, ledger.NewStore()}, map[string]bool{}
	fmt.Println("ready")
	for ending.Err() == nil {
		entries, _ := os.ReadDir(*folder)
		present := map[string]bool{}
		for _, entry := range entries {
			if present[entry.Name()] = true; !known[entry.Name()] {
				p.PrepareResourceClaims(entry.Name())
			}
		}
		for name := range known {
			if !present[name] {
				p.UnprepareResourceClaims(name)
			}
		}
		known = present
		time.Sleep(10 * time.Millisecond)
	}
	p.store.Close()
	sayGoodbye()
}
