// Package ledger gives the program a second package, a lock and an interface.
package ledger

import (
	"fmt"
	"sync"
)

type Ledger struct {
	lock   sync.Mutex
	booked int
}

func (l *Ledger) Book() {
	l.lock.Lock()
	defer l.lock.Unlock()
	l.booked++
}

func (l *Ledger) Booked(unguarded bool) int {
	if !unguarded {
		l.lock.Lock()
		defer l.lock.Unlock()
	}
	return l.booked
}

func Twice(number int) int { return 2 * number }

type Store interface {
	Close()
	Forget(name string)
	Repair(name string)
}

type printer struct{}

//go:noinline
func NewStore() Store { return printer{} }

func (printer) Close()             { fmt.Println("closed") }
func (printer) Forget(name string) { fmt.Println("forgot", name) }
func (printer) Repair(name string) { fmt.Println("repaired", name) }
