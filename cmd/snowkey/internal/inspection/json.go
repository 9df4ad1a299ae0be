package inspection

import (
	"encoding/json"
	"io"
	"math"

	"github.com/snowkey-go/snowkey/migrations/audit"
	"github.com/snowkey-go/snowkey/shardsim/indexstat"
)

// These types are a contract with scripts: keys may be added, but never renamed or removed.
type (
	jsonResult struct {
		Tables   []jsonTable   `json:"tables"`
		Findings []jsonFinding `json:"findings"`
		Notes    []jsonNote    `json:"notes"`
	}
	jsonTable struct {
		Shard          string     `json:"shard"`
		Table          string     `json:"table"`
		KeyColumn      string     `json:"key_column,omitempty"`
		KeyType        audit.Kind `json:"key_type"`
		KeyUsedPercent *float64   `json:"key_used_percent"`
		KeyLimitedBy   string     `json:"key_limited_by,omitempty"`
		Rows           *int64     `json:"rows"`
		jsonFigures
		Indexes []jsonIndex `json:"indexes"`
	}
	jsonIndex struct {
		Index     string `json:"index"`
		Primary   bool   `json:"primary"`
		Clustered bool   `json:"clustered"`
		jsonFigures
	}
	jsonFigures struct {
		IndexBytes           *int64   `json:"index_bytes"`
		LeafPages            *int64   `json:"leaf_pages"`
		LeafFillPercent      *float64 `json:"leaf_fill_percent"`
		FragmentationPercent *float64 `json:"fragmentation_percent"`
		Correlation          *float64 `json:"correlation"`
		ReclaimableBytes     *int64   `json:"reclaimable_bytes"`
		// Exact says that the size, the leaves and their fill were all counted.
		Exact    bool       `json:"exact"`
		Accuracy accuracies `json:"accuracy"`
	}
	jsonFinding struct {
		Check    audit.Check    `json:"check"`
		Severity audit.Severity `json:"severity"`
		Shard    string         `json:"shard,omitempty"`
		Table    string         `json:"table,omitempty"`
		Problem  string         `json:"problem"`
		Fix      string         `json:"fix"`
	}
	jsonNote struct {
		Shard   string   `json:"shard"`
		Problem string   `json:"problem"`
		Remedy  string   `json:"remedy,omitempty"`
		Tables  []string `json:"tables,omitempty"`
	}
)

// accuracies holds each figure's accuracy, under the figure's key.
type accuracies map[string]indexstat.Accuracy

// WriteJSON writes the result for scripts.
func (r Result) WriteJSON(w io.Writer) error {
	out := jsonResult{Tables: []jsonTable{}, Findings: []jsonFinding{}, Notes: []jsonNote{}}
	for _, shard := range r.Shards {
		for _, table := range shard.Tables {
			out.Tables = append(out.Tables, tableJSON(shard.Name, table))
		}
	}
	for _, finding := range r.Findings {
		out.Findings = append(out.Findings, jsonFinding(finding))
	}
	for _, note := range r.Notes {
		out.Notes = append(out.Notes, jsonNote(note))
	}
	encoder := json.NewEncoder(w)
	encoder.SetIndent("", "  ")
	encoder.SetEscapeHTML(false)
	return encoder.Encode(out)
}

func tableJSON(shard string, t Table) jsonTable {
	main := t.Main()
	main.ReclaimableBytes = t.Reclaimable()
	out := jsonTable{
		Shard: shard, Table: t.Label, KeyColumn: t.Key.Column, KeyType: t.Key.Kind,
		jsonFigures: figuresJSON(main), Indexes: []jsonIndex{},
	}
	out.KeyUsedPercent = value(out.Accuracy, "key_used_percent", t.Used())
	out.Rows = value(out.Accuracy, "rows", t.Rows)
	if t.Key.Range != nil {
		out.KeyLimitedBy = t.Key.Range.LimitedBy
	}
	for _, index := range t.Indexes {
		out.Indexes = append(out.Indexes, jsonIndex{index.Name, index.Primary, index.Clustered, figuresJSON(index)})
	}
	return out
}

func figuresJSON(index indexstat.Index) jsonFigures {
	a := accuracies{}
	return jsonFigures{
		IndexBytes:           value(a, "index_bytes", index.Bytes),
		LeafPages:            value(a, "leaf_pages", index.LeafPages),
		LeafFillPercent:      value(a, "leaf_fill_percent", index.FillPercent),
		FragmentationPercent: value(a, "fragmentation_percent", index.FragmentationPercent),
		Correlation:          value(a, "correlation", index.Correlation),
		ReclaimableBytes:     value(a, "reclaimable_bytes", index.ReclaimableBytes),
		Exact: index.Bytes.Accuracy == indexstat.Exact && index.LeafPages.Accuracy == indexstat.Exact &&
			index.FillPercent.Accuracy != indexstat.Estimated,
		Accuracy: a,
	}
}

// value notes a figure's accuracy, and returns nil if it is absent.
func value[T int64 | float64](a accuracies, key string, figure indexstat.Figure[T]) *T {
	if a[key] = figure.Accuracy; !figure.Known() {
		return nil
	}
	if fraction, ok := any(&figure.Value).(*float64); ok {
		*fraction = math.Round(*fraction*1e4) / 1e4
	}
	return &figure.Value
}
