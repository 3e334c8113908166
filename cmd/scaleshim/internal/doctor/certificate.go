package doctor

import (
	"crypto/x509"
	"fmt"
	"time"

	"github.com/scaleshim/scaleshim/cloud"
	"github.com/scaleshim/scaleshim/internal/plumbing/pemfile"
	"github.com/scaleshim/scaleshim/server"
)

// renewWithin matches the shipped alert.
const renewWithin = 7 * 24 * time.Hour

// certificateFindings looks at the dates of every certificate in the TLS files.
func certificateFindings(files server.TLSFiles, now time.Time) (findings []cloud.Finding) {
	if files == (server.TLSFiles{}) {
		return nil
	}
	for _, file := range []struct{ role, path string }{{"the server's certificate", files.Cert}, {"a client authority", files.ClientCA}} {
		certificates, err := pemfile.Certificates(file.path)
		if err != nil {
			findings = append(findings, cloud.Finding{Severity: cloud.Error, Problem: err.Error(), Remedy: "replace the file"})
		}
		for _, certificate := range certificates {
			if problem := dateProblem(certificate, now); problem != "" {
				findings = append(findings, cloud.Finding{
					Severity: cloud.Warning,
					Problem:  fmt.Sprintf("%s %s (%s in %s)", file.role, problem, certificate.Subject, file.path),
					Remedy:   "replace it: a connection that depends on it is refused outside its dates",
				})
			}
		}
	}
	return findings
}

func dateProblem(certificate *x509.Certificate, now time.Time) string {
	switch end := certificate.NotAfter; {
	case now.After(end):
		return "expired at " + end.Format(time.RFC3339)
	case now.Before(certificate.NotBefore):
		return "is not valid until " + certificate.NotBefore.Format(time.RFC3339)
	case end.Sub(now) < renewWithin:
		return "expires at " + end.Format(time.RFC3339)
	}
	return ""
}
