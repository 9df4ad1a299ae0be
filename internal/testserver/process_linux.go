package testserver

import "syscall"

// dieWithParent keeps a test binary that panics or times out from leaving its servers running.
func dieWithParent(attr *syscall.SysProcAttr) { attr.Pdeathsig = syscall.SIGKILL }
