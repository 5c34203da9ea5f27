package service

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"time"

	"golang.org/x/sys/windows"
	"golang.org/x/sys/windows/registry"
	"golang.org/x/sys/windows/svc"
	"golang.org/x/sys/windows/svc/eventlog"
	"golang.org/x/sys/windows/svc/mgr"
)

const (
	// The Spec is kept in the service's key, because Windows would expand %NAME% on its command line.
	servicesKey = `SYSTEM\CurrentControlSet\Services\`
	specValue   = "DxpSpec"

	localSystem = "LocalSystem"
	changeTime  = time.Minute
)

type windowsManager struct{}

// System returns this system's manager.
func System() Manager { return windowsManager{} }

// DefaultUser is the local system, which needs no password.
func DefaultUser() string { return localSystem }

func commandLine(s Spec) (string, error) {
	if strings.Count(s.Program, "%") > 1 {
		return "", fmt.Errorf("the service manager would read a variable in %q: move the program to another folder", s.Program)
	}
	return `"` + s.Program + `" service run ` + s.Name, CheckName(s.Name)
}

func (windowsManager) Describe(s Spec) (string, error) {
	line, err := commandLine(s)
	return fmt.Sprintf("service:   %s\naccount:   %s\ncommand:   %s\narguments: %s\nfolder:    %s\nvariables: %s\n",
		s.Name, s.User, line, windows.ComposeCommandLine(s.Args), s.Dir, cmp.Or(s.EnvFile, "none")), err
}

func loadSpec(name string) (s Spec, err error) {
	key, err := registry.OpenKey(registry.LOCAL_MACHINE, servicesKey+name, registry.QUERY_VALUE)
	if errors.Is(err, registry.ErrNotExist) {
		return s, errNotInstalled(name)
	} else if err != nil {
		return s, err
	}
	defer func() { _ = key.Close() }()
	text, _, err := key.GetStringValue(specValue)
	if errors.Is(err, registry.ErrNotExist) {
		return s, errForeign(name)
	} else if err != nil {
		return s, err
	}
	err = json.Unmarshal([]byte(text), &s)
	return s, err
}

func storeSpec(s Spec) error {
	key, err := registry.OpenKey(registry.LOCAL_MACHINE, servicesKey+s.Name, registry.SET_VALUE)
	if err != nil {
		return err
	}
	text, _ := json.Marshal(s) // it holds only text
	return errors.Join(key.SetStringValue(specValue, string(text)), key.Close())
}

func withManager(use func(*mgr.Mgr) error) error {
	m, err := mgr.Connect()
	if err != nil {
		return fmt.Errorf("reach the service manager: %w; run this as an administrator", err)
	}
	defer func() { _ = m.Disconnect() }()
	return use(m)
}

func withService(name string, use func(*mgr.Service) error) error {
	if _, err := loadSpec(name); err != nil {
		return err
	}
	return withManager(func(m *mgr.Mgr) error {
		service, err := m.OpenService(name)
		if err != nil {
			return err
		}
		defer func() { _ = service.Close() }()
		return use(service)
	})
}

func (windowsManager) Install(_ context.Context, s Spec) error {
	line, err := commandLine(s)
	if err != nil {
		return err
	}
	config := mgr.Config{
		ServiceType: windows.SERVICE_WIN32_OWN_PROCESS, StartType: mgr.StartAutomatic, ErrorControl: mgr.ErrorNormal,
		BinaryPathName: line, DisplayName: s.Name, Description: s.Description, ServiceStartName: cmp.Or(s.User, localSystem),
	}
	configure := func(service *mgr.Service) error {
		restart := []mgr.RecoveryAction{{Type: mgr.ServiceRestart, Delay: time.Second}} // the last action is repeated
		return errors.Join(service.UpdateConfig(config), storeSpec(s),
			service.SetRecoveryActions(restart, uint32(time.Hour/time.Second)), service.SetRecoveryActionsOnNonCrashFailures(true))
	}
	err = withManager(func(m *mgr.Mgr) error {
		service, err := m.CreateService(s.Name, s.Program, config)
		if errors.Is(err, windows.ERROR_SERVICE_EXISTS) {
			return withService(s.Name, configure)
		} else if err != nil {
			return err
		}
		defer func() { _ = service.Close() }()
		if err := configure(service); err != nil {
			return errors.Join(err, service.Delete())
		}
		return nil
	})
	if err != nil {
		return err
	}
	_ = eventlog.Remove(s.Name) // an earlier installation's
	return eventlog.InstallAsEventCreate(s.Name, eventlog.Error|eventlog.Warning|eventlog.Info)
}

func (m windowsManager) Uninstall(ctx context.Context, name string) error {
	if err := m.Stop(ctx, name); err != nil {
		return err
	}
	if err := withService(name, (*mgr.Service).Delete); err != nil {
		return err
	}
	return eventlog.Remove(name)
}

func (windowsManager) Start(ctx context.Context, name string) error {
	return withService(name, func(service *mgr.Service) error {
		if err := service.Start(); err != nil && !errors.Is(err, windows.ERROR_SERVICE_ALREADY_RUNNING) {
			return err
		}
		return await(ctx, service, svc.Running)
	})
}

func (windowsManager) Stop(ctx context.Context, name string) error {
	return withService(name, func(service *mgr.Service) error {
		if _, err := service.Control(svc.Stop); err != nil && !errors.Is(err, windows.ERROR_SERVICE_NOT_ACTIVE) {
			return err
		}
		return await(ctx, service, svc.Stopped)
	})
}

func await(ctx context.Context, service *mgr.Service, wanted svc.State) error {
	ctx, cancel := context.WithTimeout(ctx, changeTime)
	defer cancel()
	for {
		status, err := service.Query()
		if err != nil || status.State == wanted {
			return err
		} else if status.State == svc.Stopped || ctx.Err() != nil {
			return fmt.Errorf("%s is %s: see %s", service.Name, stateNames[status.State], logOf(service.Name))
		}
		time.Sleep(100 * time.Millisecond)
	}
}

var stateNames = map[svc.State]string{svc.Stopped: "stopped", svc.StartPending: "starting", svc.StopPending: "stopping", svc.Running: "running"}

func logOf(name string) string { return "the Application event log, under the source " + name }

func (windowsManager) Status(_ context.Context, name string) (s Status, err error) {
	err = withService(name, func(service *mgr.Service) error {
		status, err := service.Query()
		s = Status{Running: status.State == svc.Running, State: stateNames[status.State], Log: logOf(name)}
		return err
	})
	return s, err
}
