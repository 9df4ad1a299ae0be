package audit

import (
	"fmt"
	"slices"
	"strings"
)

// nodeRange includes both of its ends.
type nodeRange struct{ first, last int64 }

func (r nodeRange) String() string            { return fmt.Sprintf("%d-%d", r.first, r.last) }
func (r nodeRange) overlaps(o nodeRange) bool { return r.first <= o.last && o.first <= r.last }

func (a *shardAudit) nodes() nodeRange { return nodeRange{a.settings.FirstNode, a.settings.LastNode} }

// compareSettings checks what snowkey init recorded on each shard against the first that has it.
func compareSettings(audits []*shardAudit) []Finding {
	var alike, odd []*shardAudit
	var taken []nodeRange
	for _, a := range audits {
		switch {
		case a.settings == nil:
		case len(alike) == 0 || a.layout() == alike[0].layout():
			alike, taken = append(alike, a), append(taken, a.nodes())
		default:
			odd = append(odd, a)
		}
	}
	var findings []Finding
	if finding, found := checkOverlaps(alike, &taken); found {
		findings = append(findings, finding)
	}
	for _, a := range odd {
		layout := alike[0].layout()
		nodes, ok := freeRange(taken, a.nodes(), layout.MaxNode())
		if taken = append(taken, nodes); !ok {
			nodes = alike[0].nodes() // the next inspection finds the overlap, and shares the nodes out
		}
		findings = append(findings, Finding{
			Check: LayoutMismatch, Severity: Danger, Shard: a.Name, Fix: a.fixLayout(layout.String(), nodes),
			Problem: fmt.Sprintf("Its layout is %s, and that of %s is %s, so their IDs can collide whatever their "+
				"nodes, and do not sort together. A layout cannot change, so the shard must be replaced.%s",
				a.layout(), alike[0].Name, layout, newDatabase),
		})
	}
	return findings
}

// checkOverlaps moves each shard that overlaps an earlier one to free nodes, which it adds to taken. An old
// range stays taken: a shard that moved there could repeat the IDs just issued.
func checkOverlaps(audits []*shardAudit, taken *[]nodeRange) (Finding, bool) {
	var overlaps, moves []string
	crowded := false
	for i, a := range audits {
		at := slices.IndexFunc((*taken)[:i], a.nodes().overlaps)
		if at < 0 {
			continue
		}
		overlaps = append(overlaps,
			fmt.Sprintf("%s has nodes %s and %s has %s", a.Name, a.nodes(), audits[at].Name, audits[at].nodes()))
		free, ok := freeRange(*taken, a.nodes(), a.layout().MaxNode())
		*taken, moves, crowded = append(*taken, free), append(moves, a.fixNodes(free)), crowded || !ok
	}
	if crowded {
		moves = nil
		each := (audits[0].layout().MaxNode() + 1) / int64(len(audits))
		for i, a := range audits {
			moves = append(moves, a.fixNodes(nodeRange{int64(i) * each, int64(i+1)*each - 1}))
		}
	}
	return Finding{
		Check: OverlappingNodes, Severity: Danger, Fix: strings.Join(moves, "\n"),
		Problem: "Shards can issue the same ID: " + strings.Join(overlaps, "; ") +
			". Check that no fixed node, and no shard left out here, uses the nodes below.",
	}, len(overlaps) > 0
}

// freeRange finds the lowest untaken range of the same size as like or, failing that, the next smaller by
// halves. A range needs two nodes, since the first is the database's own.
func freeRange(taken []nodeRange, like nodeRange, maxNode int64) (nodeRange, bool) {
	starts := []int64{0}
	for _, r := range taken {
		starts = append(starts, r.last+1)
	}
	slices.Sort(starts)
	for size := max(like.last-like.first+1, 2); size >= 2; size /= 2 {
		for _, first := range starts {
			if r := (nodeRange{first, first + size - 1}); r.last <= maxNode && !slices.ContainsFunc(taken, r.overlaps) {
				return r, true
			}
		}
	}
	return nodeRange{}, false
}
